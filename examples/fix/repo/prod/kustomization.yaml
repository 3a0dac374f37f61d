resources:
- ../base
patches:
- path: label.yaml
