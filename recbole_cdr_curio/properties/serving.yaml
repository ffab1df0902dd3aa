top: 10   # the length of a list, unless --top or k gives another
new_share: 0.2  # of a list, for the products of --items, unless --new-items says otherwise
