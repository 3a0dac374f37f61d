# An update merged 53/UDP away.
apiVersion: v1
kind: Service
metadata:
  name: dns
  labels:
    env: prod
spec:
  selector:
    app: dns
  ports:
  - name: dns-tcp
    port: 53
