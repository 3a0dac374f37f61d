resources:
- service.yaml
- deployment.yaml
