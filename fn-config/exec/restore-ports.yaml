# List this last under `transformers`, in the folder that is built.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: restore-ports
  annotations:
    config.kubernetes.io/function: |
      exec: {path: portmend}
    portmend.dev/guard: portmend was skipped. Run kustomize build with --enable-exec
---
# Fails the build if kustomize skips the function, which adds the resource that this patch deletes.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: restore-ports-guard
patch: |
  $patch: delete
  apiVersion: portmend.dev/v1alpha1
  kind: Guard
  metadata:
    name: portmend was skipped. Run kustomize build with --enable-exec
