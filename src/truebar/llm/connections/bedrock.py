"""Amazon Bedrock's Converse, through boto3."""

import os
from importlib import import_module
from typing import Any

from truebar import limits
from truebar.errors import TruebarError, needing_extra
from truebar.llm.connections.base import NoAnswerError, RefusedError, headers_of, key_of, lacking
from truebar.llm.wire.base import UNREADABLE, Body
from truebar.types import ModelSettings
from truebar.usercode.origin import unrestricted
from truebar.usercode.threads import in_thread


class BedrockConnection:
    wire, server = "converse", "aws"

    def __init__(self, settings: ModelSettings, timeout: float) -> None:
        with needing_extra("bedrock", settings.model):
            boto3, botocore = import_module("boto3"), import_module("botocore")
        self.model, self._errors = settings.model.partition(":")[2], botocore.exceptions
        variable, key = key_of(settings, "AWS_BEARER_TOKEN_BEDROCK")
        self.credentials = variable if key else "your AWS credentials"
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._headers |= headers_of(settings)
        self._garbled = botocore.parsers.ResponseParserError
        config = botocore.config.Config(
            signature_version=botocore.UNSIGNED if key else None,
            read_timeout=timeout,
            retries={"total_max_attempts": 1},
            max_pool_connections=limits.CONCURRENCY,
        )
        # Given keys, even these, boto3 looks for no others.
        keys = dict.fromkeys(("aws_access_key_id", "aws_secret_access_key"), "none") if key else {}
        try:
            with unrestricted():  # finding credentials may take a request, which is not the agent's
                session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None, **keys)
                self._client = session.client("bedrock-runtime", endpoint_url=settings.base_url or None, config=config)
        except self._errors.NoRegionError:
            raise lacking(settings, "a region", "AWS_REGION") from None
        except (self._errors.BotoCoreError, self._errors.ClientError) as error:
            raise TruebarError(f"{settings.model} cannot be reached: {error}. Check your AWS settings.") from None
        self.address: str = self._client.meta.endpoint_url
        self._client.meta.events.register("before-sign", self._add_headers)

    def _add_headers(self, request: Any, **_: Any) -> None:
        for name, value in self._headers.items():
            request.headers[name] = value

    async def post(self, path: str, body: Body) -> Any:
        fields = {"modelId" if key == "model" else key: value for key, value in body.items()}
        try:
            return await in_thread(lambda: self._client.converse(**fields))
        except self._errors.ClientError as error:
            about = error.response["ResponseMetadata"]
            raise RefusedError(about["HTTPStatusCode"], str(error), about["HTTPHeaders"]) from None
        except self._errors.ParamValidationError as error:
            raise RefusedError(400, str(error), {}) from None
        except (self._errors.ConnectionError, self._errors.HTTPClientError) as error:
            raise NoAnswerError(str(error)) from None
        except (self._garbled, *UNREADABLE) as error:  # boto3 reads the reply first
            raise NoAnswerError(f"a reply of an unknown shape ({error!r})") from None
        except self._errors.BotoCoreError as error:  # the rest are about credentials
            raise RefusedError(401, str(error), {}) from None

    async def close(self) -> None:
        self._client.close()
