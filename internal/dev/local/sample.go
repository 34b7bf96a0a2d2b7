package local

import "fmt"

// The sample's table, and its size at the source.
const (
	SampleTable = "public.orders"
	SampleRows  = 10_000
)

var sampleSQL = fmt.Sprintf(`
CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, cents INTEGER NOT NULL,
  updated_at TIMESTAMP NOT NULL);
WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < %d)
INSERT INTO orders
SELECT id, iif(id %% 7 = 0, 'refunded', 'shipped'), 500 + id * 7919 %% 20000,
  datetime('2026-01-01', id || ' minutes') FROM n;
CREATE TABLE customers (id INTEGER PRIMARY KEY, country TEXT NOT NULL);
INSERT INTO customers SELECT id, iif(id %% 2 = 0, 'FR', 'JP') FROM orders WHERE id <= 100;`, SampleRows)

// damageSQL also leaves the destination with a customer whom the source has deleted.
const damageSQL = `
DELETE FROM orders WHERE id IN (1042, 1043, 7310);
UPDATE orders SET status = 'paid' WHERE id IN (2718, 9001);
INSERT INTO customers VALUES (101, 'JP');`
