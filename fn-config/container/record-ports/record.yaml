# Saves each port list in an annotation before the patches run, so that portmend can restore the list afterwards.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: record-ports
  annotations:
    config.kubernetes.io/function: |
      container: {image: "portmend:latest"}
spec:
  mode: record
