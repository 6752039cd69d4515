<?php
// Keeps about 2 MB more each second.
echo json_encode(["version" => PHP_VERSION]), "\n";
ini_set("memory_limit", "-1");
for ($kept = [];; usleep(20000))
    for ($i = 0; $i < 40; $i++)
        $kept[] = str_repeat("x", 1000);
