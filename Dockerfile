FROM python:3.11-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends adb curl openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home farm \
    && install -d -o farm -m 700 /data
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source
USER farm
ENV FARM_HOME=/data
ENTRYPOINT ["farm"]
