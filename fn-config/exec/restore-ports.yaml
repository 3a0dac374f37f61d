# List this last under `transformers`, in the folder that is built.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: restore-ports
  annotations:
    config.kubernetes.io/function: |
      exec: {path: portmend}
