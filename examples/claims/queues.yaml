queues:
  acknowledgements:
    handler: acknowledge
    lock: {argument: customer}
    partitions: 4
