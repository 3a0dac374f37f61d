# List this under `transformers`; under `validators` kustomize fails any function.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: check-ports
  annotations:
    config.kubernetes.io/function: |
      container: {image: "portmend:latest"}
spec:
  mode: check
