# Saves each port list in an annotation before the patches run, so that portmend can restore the list afterwards.
apiVersion: portmend.dev/v1alpha1
kind: PortMend
metadata:
  name: record-ports
  annotations:
    config.kubernetes.io/function: |
      exec: {path: portmend}
    portmend.dev/guard: portmend was skipped. Run kustomize build with --enable-exec
spec:
  mode: record
---
# Fails the build if kustomize skips the function, which adds the resource that this patch deletes.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: record-ports-guard
patch: |
  $patch: delete
  apiVersion: portmend.dev/v1alpha1
  kind: Guard
  metadata:
    name: portmend was skipped. Run kustomize build with --enable-exec
