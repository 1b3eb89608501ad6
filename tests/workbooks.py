"""Tables saved as a spreadsheet program saves them."""

import csv

import openpyxl


def save_xlsx(path, **worksheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in worksheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def save_csv(path, rows, separator=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path
