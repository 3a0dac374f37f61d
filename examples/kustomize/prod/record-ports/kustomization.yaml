# List this folder under `components`, in the lowest layer that patches.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
transformers:
- record.yaml
