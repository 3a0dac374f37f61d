# List this last under `transformers`, in the folder that is built, and mount the tree by its absolute path:
#   kustomize build --enable-alpha-plugins --mount "type=bind,src=$PWD,dst=/repo" prod
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: restore-ports
  annotations:
    config.kubernetes.io/function: |
      container: {image: "portmend:latest"}
spec:
  kustomization: /repo/prod # that folder, as the container sees it
