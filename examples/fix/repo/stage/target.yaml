apiVersion: v1
kind: Service
metadata:
  name: dns
spec:
  ports:
  - port: 53
    targetPort: 5353
