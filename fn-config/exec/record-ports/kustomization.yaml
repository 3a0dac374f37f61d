# List this folder under `components`, in the kustomization closest to the base that has patches.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
transformers:
- record.yaml
