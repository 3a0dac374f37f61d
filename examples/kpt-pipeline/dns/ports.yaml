apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: ports
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  originals:
  - kind: Service
    name: dns
    ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53}
