# List this last under `transformers`, in the topmost overlay.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: restore-ports
  annotations:
    config.kubernetes.io/function: |
      container: {image: "portmend:latest"}
spec:
  mode: restore
