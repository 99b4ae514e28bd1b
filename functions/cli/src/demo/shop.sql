CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price_cents INTEGER NOT NULL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    product_id INTEGER NOT NULL,
    quantity INTEGER NOT NULL,
    status TEXT NOT NULL,
    updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE events (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL, what TEXT NOT NULL);

INSERT INTO products VALUES (1, 'Rope', 1250), (2, 'Lantern', 3400), (3, 'Tide table', 600), (4, 'Crème solaire', 990);

WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
INSERT INTO orders SELECT n, n % 4 + 1, n % 3 + 1, 'paid', datetime('now', (n - 1001) || ' hours') FROM numbers;

INSERT INTO events (order_id, what) SELECT id, 'paid' FROM orders;
