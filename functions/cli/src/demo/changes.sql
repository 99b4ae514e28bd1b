DELETE FROM orders WHERE id = (SELECT min(id) FROM orders WHERE status = 'paid');

UPDATE orders SET status = 'shipped', updated_at = CURRENT_TIMESTAMP
WHERE id IN (SELECT id FROM orders WHERE status = 'paid' ORDER BY id LIMIT 2);

INSERT INTO orders (product_id, quantity, status) VALUES (1, 2, 'paid'), (2, 1, 'paid'), (4, 5, 'paid');
INSERT INTO events (order_id, what) SELECT id, 'paid' FROM orders ORDER BY id DESC LIMIT 3;
