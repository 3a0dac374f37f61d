resources:
- ../base
components:
- record-ports
patches:
- path: labels.yaml
transformers:
- restore-ports.yaml
