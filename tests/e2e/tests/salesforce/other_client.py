"""Reads the simulator's sample org with simple-salesforce, and prints what it saw as JSON."""

import csv
import io
import json
import sys
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import requests
from simple_salesforce.api import Salesforce
from simple_salesforce.exceptions import SalesforceMalformedRequest


class Loopback(requests.Session):
    """The client insists on https and a salesforce.com host, so each URL is pointed at the simulator."""

    def __init__(self, origin: str) -> None:
        super().__init__()
        self.trust_env = False
        self.origin = urlsplit(origin)

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        request.url = urlsplit(str(request.url))._replace(scheme="http", netloc=self.origin.netloc).geturl()
        return super().prepare_request(request)


def error_code(org: Salesforce, soql: str) -> str | None:
    try:
        org.query(soql)
    except SalesforceMalformedRequest as error:
        errors: Any = error.content
        return str(errors[0]["errorCode"])
    return None


def main(url: str, client_id: str, client_secret: str, org_time: str) -> None:
    org: Any = Salesforce(
        consumer_key=client_id, consumer_secret=client_secret, domain="org", session=Loopback(url)
    )
    now, margin = datetime.fromisoformat(org_time), timedelta(minutes=10)
    small_pages = {"Sforce-Query-Options": "batchSize=200"}
    accounts = "SELECT Name, BillingCity, AnnualRevenue FROM Account"
    pages = [
        list(csv.DictReader(io.StringIO(page)))
        for page in org.bulk2.Account.query(accounts, max_records=200, wait=0)
    ]
    by_bulk = next(row for page in pages for row in page if row["Name"] == "Customer 40")
    by_rest = org.query(f"{accounts} WHERE Name = 'customer 40'")["records"][0]
    bad_queries = ["SELEKT Id FROM Account", "SELECT Bacon__c FROM Account", "SELECT Id FROM Bacon__c"]
    seen = {
        "objects": len(org.describe()["sobjects"]),
        "key_prefix": org.Account.describe()["keyPrefix"],
        "contacts": len(org.query_all("SELECT Id FROM Contact", headers=small_pages)["records"]),
        "contacts_with_bin": len(
            org.query_all("SELECT Id FROM Contact", include_deleted=True, headers=small_pages)["records"]
        ),
        "deleted": len(org.Contact.deleted(now - margin, now + margin)["deletedRecords"]),
        "rest": [by_rest["BillingCity"], by_rest["AnnualRevenue"]],
        "bulk": [by_bulk["BillingCity"], by_bulk["AnnualRevenue"]],
        "bulk_pages": [len(page) for page in pages],
        "errors": [error_code(org, soql) for soql in bad_queries],
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
