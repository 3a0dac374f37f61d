# List this file under `transformers`. Under `validators`, kustomize fails the build whatever the function returns.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: check-ports
  annotations:
    config.kubernetes.io/function: |
      exec: {path: portmend}
    portmend.dev/guard: portmend was skipped. Run kustomize build with --enable-exec
spec:
  mode: check
---
# Fails the build if kustomize skips the function, which adds the resource that this patch deletes.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: check-ports-guard
patch: |
  $patch: delete
  apiVersion: portmend.dev/v1alpha1
  kind: Guard
  metadata:
    name: portmend was skipped. Run kustomize build with --enable-exec
