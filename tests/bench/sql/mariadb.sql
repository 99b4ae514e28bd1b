-- The same orders in MariaDB, from PostgreSQL's text format on standard input.
CREATE TABLE orders (
    id         bigint PRIMARY KEY,
    buyer      int NOT NULL,
    units      smallint NOT NULL,
    total      decimal(12, 2) NOT NULL,
    volume     double,
    express    boolean NOT NULL,
    due        date,
    created_at datetime(6) NOT NULL,
    updated_at datetime(6) NOT NULL,
    token      char(36) NOT NULL,
    state      varchar(16) NOT NULL,
    contact    text NOT NULL,
    remark     text,
    extras     json
) CHARACTER SET utf8mb4;

LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE orders CHARACTER SET utf8mb4;
ANALYZE TABLE orders;
