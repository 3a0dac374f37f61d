spec:
  ports:
  - port: 53
    protocol: UDP
    $patch: delete
