# For use outside Tandem, from the modules/ folder: docker build -f NAME/Dockerfile .
FROM python:3.13-slim
WORKDIR /module
COPY NAME/ ./
USER nobody
ENTRYPOINT ["python", "-c", "import json, sys, main; print(json.dumps(main.run(**json.loads(sys.argv[1]))))"]
