-- :rows orders of 14 columns and about 240 bytes. Each is a second newer than the one before.
CREATE TABLE orders (
    id         bigint NOT NULL,
    buyer      integer NOT NULL,
    units      smallint NOT NULL,
    total      numeric(12, 2) NOT NULL,
    volume     double precision,
    express    boolean NOT NULL,
    due        date,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    token      uuid NOT NULL,
    state      varchar(16) NOT NULL,
    contact    text NOT NULL,
    remark     text,
    extras     jsonb
);

CREATE FUNCTION pg_temp.pick(id bigint, salt bigint, choices integer) RETURNS integer
LANGUAGE sql IMMUTABLE AS 'SELECT ((hashint8extended(id, salt) & 2147483647) % choices)::integer';

INSERT INTO orders
SELECT id,
       buyer,
       1 + pg_temp.pick(id, 2, 15),
       pg_temp.pick(id, 3, 600000) * 0.01,
       CASE WHEN pg_temp.pick(id, 4, 20) > 0 THEN pg_temp.pick(id, 5, 5000000) / 1e5::float8 END,
       pg_temp.pick(id, 6, 8) = 0,
       CASE WHEN pg_temp.pick(id, 7, 10) > 3 THEN stamp::date + pg_temp.pick(id, 8, 10) END,
       stamp - make_interval(secs => pg_temp.pick(id, 9, 1000000)),
       stamp,
       digest::uuid,
       (ARRAY['placed', 'packed', 'in transit', 'arrived', 'returned'])[1 + pg_temp.pick(id, 10, 5)],
       'buyer' || buyer || (ARRAY['@example.com', '@example.net'])[1 + buyer % 2],
       CASE WHEN shape < 10 THEN NULL WHEN shape = 10 THEN '' ELSE
           (ARRAY[
               'Hand it to the porter at the gate.',
               'The sign says "no entry", go in anyway.',
               E'Dock 7, St John''s Wharf\nAsk for the key.',
               'Très fragile, außen prüfen, niño.',
               '午前中に配達 谢谢 🚚',
               E'Label is in D:\\print\\today\tcopy 2.',
               'Closed for lunch from noon until two.',
               'Stack no more than three; keep cool.'
           ])[1 + pg_temp.pick(id, 11, 8)] || ' Code ' || right(digest, 8 + pg_temp.pick(id, 12, 16))
           || repeat(' Rang back about the delay, case ' || left(digest, 8) || '.', CASE WHEN shape > 97 THEN 9 ELSE 0 END)
       END,
       CASE WHEN pg_temp.pick(id, 13, 16) > 0 THEN
           jsonb_build_object('coupon', pg_temp.pick(id, 14, 60), 'origin', (ARRAY['site', 'app', 'till'])[1 + id % 3])
       END
FROM (
    SELECT id,
           md5('order ' || id) AS digest,
           pg_temp.pick(id, 0, 100) AS shape,
           1 + pg_temp.pick(id, 1, 250000) AS buyer,
           timestamptz '2023-03-01 00:00Z' + id * interval '1.000007 seconds' AS stamp
    FROM generate_series(1::bigint, :rows) AS id
    OFFSET 0
) AS drawn;

ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE INDEX ON orders (updated_at);
VACUUM (FREEZE, ANALYZE) orders;
