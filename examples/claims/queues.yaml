queues:
  acknowledgements:
    handler: acknowledge
    lock: {argument: customer}
    partitions: 4
    history: 3650d   # a claim's id stops a second letter for as long as its job is kept
