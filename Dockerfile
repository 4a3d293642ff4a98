FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 CHARTSIFT_HOME=/data
COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt /source \
    && rm -r /source \
    && useradd --system --uid 10001 chartsift \
    && install -d -m 700 -o chartsift /data
USER chartsift
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["chartsift"]
# The port is as private as docker-compose.yml publishes it: to the host's loopback alone.
CMD ["serve", "--host", "0.0.0.0", "--allow-plain-http"]
