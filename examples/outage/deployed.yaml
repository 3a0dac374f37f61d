apiVersion: v1
kind: Service
metadata:
  name: edge
spec:
  ports:
  - {name: http, port: 80, protocol: TCP}
  - {name: https, port: 443, protocol: TCP}
  - {name: quic, port: 443, protocol: UDP}
