apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  ports:
  - {name: https, port: 443, protocol: TCP}
  {{- if .Values.http3 }}
  - {name: http3, port: 443, protocol: UDP}
  {{- end }}
