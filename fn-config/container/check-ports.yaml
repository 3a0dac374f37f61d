# List this file under `transformers`. Under `validators`, kustomize fails the build whatever the function returns.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: check-ports
  annotations:
    config.kubernetes.io/function: |
      container: {image: "portmend:latest"}
spec:
  mode: check
