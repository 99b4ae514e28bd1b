-- Changes one order in ten, all over the table, and adds :rows / 100. Their stamps are a day after the newest.
SELECT max(id) AS last_id, max(updated_at) + interval '1 day' AS later FROM orders \gset

INSERT INTO orders
SELECT :last_id + id, buyer, units, total, volume, express, due, stamp, stamp,
       md5('order ' || :last_id + id)::uuid, 'placed', contact, remark, extras
FROM orders, LATERAL (SELECT timestamptz :'later' + (:rows + id) * interval '1 ms' AS stamp) AS new
WHERE id <= :rows / 100;

UPDATE orders
SET units = units + 1, total = total + 0.75, state = 'revised', updated_at = timestamptz :'later' + id * interval '1 ms'
WHERE id <= :rows AND id % 10 = 3;

VACUUM (ANALYZE) orders;
