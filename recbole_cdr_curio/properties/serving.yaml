top: 10   # the length of a list, unless --top or k gives another
new_share: 0.2  # of a list, for the products of --items, unless --new-items says otherwise

http:     # recbole-curio serve
  host: 127.0.0.1
  port: 8000
  workers: 1
  poll_seconds: 0.5   # between looks at the export's files
  limits:             # of one request
    body_bytes: 8000000
    k: 1000
    ids: 10000        # users, or items that get similar ones
    history_rows: 20000
    listed: 100000    # items in allow, and in block
    reply_rows: 100000
