-- The sample PostgreSQL source of the guides. Load it into an empty database: psql "$SHOP_URL" -f shop.sql

CREATE TABLE countries (code text PRIMARY KEY, name text NOT NULL);
INSERT INTO countries VALUES ('DE', 'Germany'), ('JP', 'Japan'), ('KE', 'Kenya');

CREATE TABLE customers (
    id integer PRIMARY KEY,
    name text NOT NULL,
    password_hash text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO customers
SELECT n, 'Customer ' || n, md5(n::text), now() - (101 - n) * interval '1 day' FROM generate_series(1, 100) n;

CREATE TABLE orders (
    id integer PRIMARY KEY,
    customer_id integer NOT NULL,
    status text NOT NULL,
    total numeric(8, 2) NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON orders (updated_at);
INSERT INTO orders
SELECT n, n % 100 + 1, 'paid', n * 1.25, now() - (1001 - n) * interval '1 hour' FROM generate_series(1, 1000) n;

CREATE TABLE events (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, order_id integer NOT NULL, what text NOT NULL);
INSERT INTO events (order_id, what) SELECT id, 'paid' FROM orders ORDER BY id;
