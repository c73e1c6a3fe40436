;;;; Reads opcost's counts from inside a Lisp program.
;;;;
;;;; Under `opcost run` this package is there from the start. A program that must also run
;;;; without opcost loads a copy of this file: regions then just run, and counts are NIL.
;;;;
;;;; Counts are an alist of (VOP-NAME . EXECUTIONS), the most executed first.

(defpackage "OPCOST"
  (:use "COMMON-LISP")
  (:export "ACTIVE-P" "WITH-REGION" "COUNT-CALL" "COUNTS" "CLEAR-COUNTS" "FUNCTION-COUNTS"))
(in-package "OPCOST")

;;; Loading this over the copy that is there must not print a warning for each definition.
(eval-when (:compile-toplevel) (fmakunbound 'with-region))
(mapc #'fmakunbound '(entry-point active-p ask parse-counts call-in-region with-region count-call
                      counts clear-counts function-counts))

(defun entry-point ()
  (sb-sys:find-dynamic-foreign-symbol-address "opcost_call"))

(defun parse-counts (reply)
  (sort (loop for start = (1+ (position #\Newline reply)) then (1+ end)
              for end = (position #\Newline reply :start start)
              while end
              collect (let ((name (1+ (position #\Space reply :start start)))
                            (count (position #\Space reply :end end :from-end t)))
                        (cons (subseq reply name count) (parse-integer reply :start count :end end))))
        (lambda (a b) (if (= (cdr a) (cdr b)) (string< (car a) (car b)) (> (cdr a) (cdr b))))))

(defun ask (control &rest arguments)
  "Sends a request to opcost. Returns the counts in its reply, and whether there was one."
  (let ((entry-point (entry-point)))
    (sb-alien:with-alien ((reply (array sb-alien:char #x20000)))
      (if (and entry-point
               (let ((request (with-standard-io-syntax (format nil "~?" control arguments))))
                 ;; The agent takes a lock, which a thread that is stopped for GC must not hold.
                 (sb-sys:without-gcing
                   (plusp (sb-alien:alien-funcall
                           (sb-alien:sap-alien (sb-sys:int-sap entry-point)
                                               (function sb-alien:long (sb-alien:c-string :external-format :utf-8)
                                                         sb-sys:system-area-pointer sb-alien:size-t))
                           request (sb-alien:alien-sap reply) #x20000)))))
          (values (parse-counts (sb-alien:cast reply (sb-alien:c-string :external-format :utf-8))) t)
          (values nil nil)))))

(defun active-p ()
  "Whether opcost is counting this process."
  (nth-value 1 (ask "active")))

(defun call-in-region (name function &optional receive)
  ;; No other open region has this place on a stack, and opcost keeps only the last counts of each handle.
  (let ((handle (sb-sys:sap-int (sb-vm::current-sp))))
    (ask "enter ~D ~A" handle name)
    (unwind-protect (funcall function)
      (ask "leave ~D" handle)
      (when receive (funcall receive (ask "counts ~D" handle))))))

(defmacro with-region ((name) &body body)
  "Runs BODY and returns its values. The profile keeps its counts under NAME, for `--region`."
  `(call-in-region (string ,name) (lambda () ,@body)))

(defun count-call (function &rest arguments)
  "Applies FUNCTION to ARGUMENTS. Returns the counts of that call, and then its values."
  (let* ((counts nil)
         (values (multiple-value-list
                  (call-in-region "" (lambda () (apply function arguments)) (lambda (found) (setf counts found))))))
    (values-list (cons counts values))))

(defun counts (&key clear)
  "The counts of all threads since they were last cleared. With CLEAR, clears them too."
  (values (ask (if clear "clear" "read"))))

(defun clear-counts ()
  "Starts COUNTS and FUNCTION-COUNTS afresh. The profile still holds the whole run."
  (counts :clear t)
  (values))

(defun function-counts (function)
  "The counts of FUNCTION, a function or its name, since they were last cleared.
They include those of its methods and local functions."
  (let* ((name (if (functionp function) (nth-value 2 (function-lambda-expression function)) function))
         (symbol (if (typep name '(cons (eql setf))) (second name) name)))
    ;; A method or a local function is named as in the package that was current when it was compiled.
    (values (ask "function ~{~A~%~A~%~}"
                 (loop for package in (if (and (symbolp symbol) (symbol-package symbol))
                                          (list-all-packages)
                                          (list *package*))
                       collect (package-name package)
                       collect (with-standard-io-syntax
                                 (let ((*package* package))
                                   (write-to-string name :readably nil :gensym nil))))))))
