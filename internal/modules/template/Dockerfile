# For use outside Tandem, from the modules/ folder: docker build -f {{.Name}}/Dockerfile .
FROM python:3.13-slim
WORKDIR /module
COPY {{.Name}}/ ./
{{- range .Used}}
COPY {{.Name}}/main.py {{.Name}}.py
{{- end}}
{{- with .Packages}}
RUN ["pip", "install", "--no-cache-dir", "--only-binary", ":all:"{{range .}}, "{{.}}"{{end}}]
{{- end}}
USER nobody
ENTRYPOINT ["python", "-c", "import json, sys, main; print(json.dumps(main.run(**json.loads(sys.argv[1]))))"]
