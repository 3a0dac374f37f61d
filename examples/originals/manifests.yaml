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
---
apiVersion: v1
kind: Pod
metadata:
  name: gossip
  annotations:
    portmend.dev/ports: |
      agent:
      - {name: gossip, containerPort: 7946, protocol: TCP}
      - {name: gossip-udp, containerPort: 7946, protocol: UDP}
spec:
  containers:
  - name: agent
    image: example.com/agent:1
    ports:
    - {name: gossip, containerPort: 7946, protocol: TCP}
    - {name: gossip, containerPort: 7946, protocol: TCP}
