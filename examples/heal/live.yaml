# As `kubectl get -o yaml` prints it after QUIC was added beside https with client-side apply.
apiVersion: v1
kind: Service
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Service","metadata":{"name":"web","namespace":"default"},"spec":{"ports":[{"name":"https","port":443},{"name":"quic","port":443,"protocol":"UDP"}]}}
  name: web
  namespace: default
  resourceVersion: "412"
  uid: 5d1f4c0e-7a52-4b0f-9c55-0c6a1f0e2b71
spec:
  ports:
  - name: https
    port: 443
    protocol: UDP
    targetPort: 443
