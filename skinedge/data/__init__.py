"""Labelled images: reading them in, splitting, caching and generating them.

A data folder is read in this order:

    files, table        the images, and each table as a header and rows
    columns, rows       what a table's columns hold, by the conventions in layouts
    sources, folders    which tables, or else which folders, give the labels
    entries, labels     what all of them say about each image
    listing, groups     the cases of every folder, joined by patient and lesion
    class_choice        the classes that their labels go into
    prepare             a Dataset, with its files identified and its duplicates joined
    split               train, val and test

Each step adds what it finds wrong to one `Problems`, which `check` reports whole.
"""
