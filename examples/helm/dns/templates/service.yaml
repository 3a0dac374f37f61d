apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  ports:
  - name: dns
    port: 53
    protocol: TCP,UDP
  - name: metrics
    port: 9153
