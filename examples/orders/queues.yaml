outbox: ${DATABASE_URL}
queues:
  receipts:
    handler: {exec: [tee, -a, receipts.txt]}   # where a real one would send mail
    lock: {argument: customer}
