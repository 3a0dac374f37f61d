# Notes each port list on its resource, before the patches.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: record-ports
  annotations:
    config.kubernetes.io/function: |
      container: {image: "portmend:latest"}
spec:
  mode: record
