# base.yaml after a patch that only added a label: 53/UDP is gone.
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
