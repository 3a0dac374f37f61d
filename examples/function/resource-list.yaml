apiVersion: config.kubernetes.io/v1
kind: ResourceList
functionConfig:
  apiVersion: portmend.dev/v1alpha1
  kind: PortMend
  metadata: {name: ports}
  spec:
    originals:
    - kind: Service
      name: dns
      ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}]
items:
- apiVersion: v1
  kind: Service
  metadata:
    name: dns
  spec:
    ports:
    - name: dns-tcp # a patch has dropped its UDP twin
      port: 53
