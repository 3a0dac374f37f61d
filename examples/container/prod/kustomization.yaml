resources:
- ../base
patches:
- path: labels.yaml
transformers:
- restore-ports.yaml
