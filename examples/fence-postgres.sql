-- Tokens have 16 digits, so the column is a bigint.
CREATE TABLE items (sku text PRIMARY KEY, stock integer NOT NULL, fence bigint NOT NULL DEFAULT 0);
