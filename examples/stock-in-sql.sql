CREATE TABLE stock (sku text PRIMARY KEY, units integer NOT NULL CHECK (units >= 0));
CREATE TABLE sales (sku text, order_id text, PRIMARY KEY (sku, order_id));
