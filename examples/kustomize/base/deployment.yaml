apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns
spec:
  selector:
    matchLabels:
      app: dns
  template:
    metadata:
      labels:
        app: dns
    spec:
      containers:
      - name: coredns
        image: coredns/coredns:1.12.0
        ports:
        - name: health
          containerPort: 8080
        - name: metrics
          containerPort: 8080
