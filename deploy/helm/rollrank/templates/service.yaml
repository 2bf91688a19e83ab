apiVersion: v1
kind: Service
metadata:
  {{- include "rollrank.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rollrank.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
