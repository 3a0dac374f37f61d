apiVersion: v1
kind: Service
metadata:
  name: dns
  labels:
    env: prod
