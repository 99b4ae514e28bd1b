"""Works on a bucket of the S3 emulator, apart from Strandline: `bucket.py COMMAND BUCKET [ARGUMENT]`."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import boto3


def client(service: str) -> Any:  # noqa: ANN401
    return boto3.client(service, endpoint_url=os.environ["STRANDLINE_TEST_MINISTACK"])


def create(bucket: str) -> None:
    client("s3").create_bucket(Bucket=bucket)


def download(bucket: str, folder: str) -> None:
    """Also prints how many uploads are still open."""
    s3 = client("s3")
    for item in s3.list_objects_v2(Bucket=bucket).get("Contents", []):
        path = Path(folder, item["Key"])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(s3.get_object(Bucket=bucket, Key=item["Key"])["Body"].read())
    print(len(s3.list_multipart_uploads(Bucket=bucket).get("Uploads", [])))


def add_user(bucket: str, writable: str) -> None:
    """Prints the keys of a user with the documented rights, who may write only keys that match."""
    iam, arn = client("iam"), f"arn:aws:s3:::{bucket}"
    changes = ["s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
    statements = [
        {"Effect": "Allow", "Action": ["s3:ListBucket", "s3:GetObject"], "Resource": [arn, f"{arn}/*"]},
        {"Effect": "Allow", "Action": changes, "Resource": f"{arn}/{writable}"},
    ]
    user = f"{bucket}-{os.getpid()}"
    iam.create_user(UserName=user)
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    iam.put_user_policy(UserName=user, PolicyName="files", PolicyDocument=policy)
    key = iam.create_access_key(UserName=user)["AccessKey"]
    print(key["AccessKeyId"], key["SecretAccessKey"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["create", name]:
            create(name)
        case ["download", name, destination]:
            download(name, destination)
        case ["add-user", name, pattern]:
            add_user(name, pattern)
        case _:
            sys.exit(__doc__)
