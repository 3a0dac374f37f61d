# An earlier merge lost 53/UDP.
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
