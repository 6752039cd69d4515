"""Keeps arrays of numpy's and trees of lxml's, when it is told to."""

import sys

import numpy
from lxml import etree

KEPT = []


def load_column():
    KEPT.append(numpy.ones(5000))  # array


def load_document():
    KEPT.append(etree.fromstring("<a>" + "<b/>" * 10 + "</a>"))  # tree


while print("{}", flush=True) or sys.stdin.readline():
    for _ in range(10):
        load_column()
        load_document()
