FROM python:3.11.13-slim-bookworm

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# The default build of torch brings several gigabytes of CUDA libraries.
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch==2.13.0

# Dependencies come before the source, so that an edit does not install them again.
WORKDIR /src
COPY pyproject.toml .
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > requirements.txt && pip install -r requirements.txt
COPY . .
RUN pip install --no-deps .

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 10001 thinsense && install -d -o thinsense /cache /home/thinsense/runs
USER 10001
WORKDIR /home/thinsense
ENTRYPOINT ["thinsense"]
CMD ["--help"]
