connections:
  shop: sqlite:shop.db
  copy: sqlite:copy.db

tasks:
  demo:
    source: shop
    target: copy
    objects:
      products:                # no cursor: replaced whole at each run
      orders:
        cursor: updated_at     # only changed rows are read
        deletes: hard          # rows that leave the source leave the copy
      events:
        load: append           # insert only
        cursor: id
