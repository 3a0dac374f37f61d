apiVersion: v1
kind: Service
metadata:
  name: dns
  labels:
    env: prod
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dns
  labels:
    env: prod
